"""A large model's fixed geoms, which take no memory in any world until one differs there."""
