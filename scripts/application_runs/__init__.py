"""The parts of applications.py."""
