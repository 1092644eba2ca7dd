"""What models are trained on: imports, labels, examples, reviewed chats, and their splits."""
