apiVersion: v2
name: satcast
description: Streams Bitcoin chain events, mempool events and watch matches over gRPC, WebSocket and SSE
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
keywords: [bitcoin, streaming, grpc, websocket]
