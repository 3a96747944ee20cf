apiVersion: v2
name: drover
description: Takes sick and out-of-date GPU nodes out of service, and brings them back
type: application
version: 0.2.0
appVersion: 0.2.0
