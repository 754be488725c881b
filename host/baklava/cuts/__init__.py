"""`conform --cuts`: a user's stack under power cuts and kills. apps/cuts is the guest's side."""
