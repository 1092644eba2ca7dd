"""From files to messages: `chats` opens `entries`, reads them by `formats`, then cleans and assembles."""
