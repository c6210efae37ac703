"""A build as a list of stages: what each needs, and what is still to do."""
