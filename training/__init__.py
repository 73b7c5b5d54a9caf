"""Scripts that fit the models which the package ships."""
