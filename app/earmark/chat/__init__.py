"""Runs a chat's turns, and stores each as it is written."""
