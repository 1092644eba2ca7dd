"""Learners that know nothing about chats."""
