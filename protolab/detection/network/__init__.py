"""The few-shot detector network: frame encoder, proposal head and event verifier."""
