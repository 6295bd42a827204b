"""Knowledge bases: documents that agents search and cite. They are not part of the feed."""
