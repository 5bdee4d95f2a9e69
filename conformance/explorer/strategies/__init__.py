"""The generators of inputs. None of them names a field or an operand."""
