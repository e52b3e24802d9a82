"""What the studies that rest on a judge share."""
