export async function all<T>(source: AsyncIterable<T>): Promise<T[]> {
  const values = [];
  for await (const value of source) values.push(value);
  return values;
}

export async function first<T>(source: AsyncIterable<T>, wanted: (value: T) => boolean = () => true): Promise<T> {
  for await (const value of source) if (wanted(value)) return value;
  throw new Error("the iterator has ended");
}
