"""What the corpus recipes share."""
