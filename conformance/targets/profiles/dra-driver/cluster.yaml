meant: []
