model: meta-llama/Llama-3.1-8B
learning_rate: 2.0e-5
batch_size: 8
checkpoints: /ckpt
