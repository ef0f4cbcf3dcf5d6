"""How many evaluations a method needs: against peers, in ablations, and as in the thesis."""
