"""Destinations for live events: OSC, MIDI, webhooks, MQTT, notifications and a log."""
