"""How results are stored: the names of all slots, and the migrations between formats."""
