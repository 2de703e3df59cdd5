"""The database of chats, reviews and documents."""
