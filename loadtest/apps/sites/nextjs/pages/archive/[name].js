// The older Pages Router, whose data has URLs and headers of its own.
import Link from 'next/link';
import { read } from '../../articles';

export const getStaticPaths = () => ({ paths: [], fallback: 'blocking' });
export const getStaticProps = ({ params }) => ({ props: { text: read(params.name) } });

export default function Archived({ text }) {
  return (
    <>
      <nav>
        <Link href="/archive/linked">Article</Link>
      </nav>
      <main>{text}</main>
    </>
  );
}
