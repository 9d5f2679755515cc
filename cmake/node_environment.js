// Emscripten gives a program an environment of its own. This copies in the real one.
Module.preRun = () => Object.assign(ENV, process.env);
