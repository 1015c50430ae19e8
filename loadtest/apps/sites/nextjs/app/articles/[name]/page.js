import { draftMode } from 'next/headers';
import { notFound } from 'next/navigation';
import { read } from '../../../articles';

// Each is rendered when first asked for, and kept until revalidatePath.
export const generateStaticParams = () => [];

export default async function Article({ params }) {
  const text = read((await params).name) ?? notFound();
  return <p>{(await draftMode()).isEnabled ? `A draft of ${text}` : text}</p>;
}
