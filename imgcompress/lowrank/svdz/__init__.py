"""The .svdz container, its two layouts and their rate control. See docs/format.md."""
