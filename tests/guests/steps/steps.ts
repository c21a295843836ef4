export const step = ({ n }: { n: number }) => ({ n: n + 1 });
