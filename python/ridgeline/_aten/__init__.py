"""ATen's operators as ours, for the `torch.compile` back end and for exported programs."""
