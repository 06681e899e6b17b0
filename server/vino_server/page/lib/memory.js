/**
 * A memory of one value for each owner, which is made again when one of its inputs has been replaced.
 * @returns {<T>(owner: object, inputs: unknown[], make: () => T) => T}
 */
export function memory() {
  const known = new WeakMap();
  return (owner, inputs, make) => {
    const last = known.get(owner);
    if (!last || inputs.some((input, index) => input !== last.inputs[index]))
      known.set(owner, { inputs, value: make() });
    return known.get(owner).value;
  };
}
