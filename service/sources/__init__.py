"""Devices' own messages, turned into sessions' rows."""
