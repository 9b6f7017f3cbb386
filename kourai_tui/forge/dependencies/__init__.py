"""What a tree says about its dependencies, and the package managers that install them."""
