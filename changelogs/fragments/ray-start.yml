---
bugfixes:
  - ray_start - Ray starts on a machine so busy that its head stalls for over 5 seconds, and a server that ends while it starts is named with its cause.
