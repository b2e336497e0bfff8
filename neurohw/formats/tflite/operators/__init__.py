"""Each TFLite operator in terms of the ONNX importer's."""
