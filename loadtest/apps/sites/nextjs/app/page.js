export default function Front() {
  return <p>The front page</p>;
}
