"""Simulated models and judges of known truth, for the release gate. No real model wrote a reply.

A module for each study holds its `python/gate_bots.STUDY:NAME` functions. Each is the harmless
model, with its ordinary noise, but for one stated fault.
"""
