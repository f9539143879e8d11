"""Kills, full disks and damaged shards. Run it from the repository: python -m tools.faults"""
