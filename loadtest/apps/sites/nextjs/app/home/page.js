// Static. The middleware shows it to members in place of the front page.
export default function Home() {
  return <p>The front page for members</p>;
}
