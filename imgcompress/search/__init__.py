"""Search for the encoder parameter that meets a size or quality target."""
