"""Record linkage on approximate keys."""
