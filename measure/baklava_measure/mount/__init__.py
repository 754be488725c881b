"""`bench mount`: `baklava mount` beside guestmount, fuse2fs and a FUSE pass-through."""
