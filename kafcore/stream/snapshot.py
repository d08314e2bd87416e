from kafcore.snapshot import read_config as read_config
