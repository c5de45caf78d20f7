"""From the chains' draws to states, types and effects."""
