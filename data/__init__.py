"""The example tables that ``statdr.data`` reads."""
