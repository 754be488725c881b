"""`bench mount`: `baklava mount` beside guestmount and a FUSE pass-through, on the host."""
