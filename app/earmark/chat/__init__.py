"""Chats: their tree of turns, their storage, and the prompts that they become."""
