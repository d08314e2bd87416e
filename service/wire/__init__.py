"""Bytes to messages of samples, and answers to bytes. Nothing here does I/O."""
