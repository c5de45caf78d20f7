"""From the chains' states to one tree of types."""
