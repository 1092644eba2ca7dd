"""In and out: the inbox and the webhook."""
