"""Runs SkyPilot task files on the cheapest machines that fit."""
