project: sim
vars: {image: "ray:2"}
