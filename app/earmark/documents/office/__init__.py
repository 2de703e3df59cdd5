"""Reads the files of word processors, spreadsheets and presentations."""
