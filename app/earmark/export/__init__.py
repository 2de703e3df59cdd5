"""Chats and reviews as files to hand over."""
