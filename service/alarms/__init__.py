"""Alarms as events: made with the samples that cause them, stored, and told."""
