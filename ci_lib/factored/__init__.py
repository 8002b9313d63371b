"""Our method, `factored`: views, gaussians and head, in that order. See docs/factored.md."""
