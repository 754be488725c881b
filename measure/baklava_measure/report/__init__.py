"""From rows to what people read: tables on the console, and a page with plots."""
