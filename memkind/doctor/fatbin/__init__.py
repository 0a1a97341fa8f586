"""Reads which GPUs a HIP fat binary has code for. Nothing is ever loaded or run."""
