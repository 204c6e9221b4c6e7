---
report_sky_publish: true
