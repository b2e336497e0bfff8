"""What a core needs to become part of a chip: a library of standard cells, its prices, and a lean front end."""
