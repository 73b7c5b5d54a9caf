"""K-means and PCA on tables of numbers: reading, scaling, clustering and export."""
